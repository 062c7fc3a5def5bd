# The files of this starter's evals/ folder, each under its name there.

evals.json: |
  {
    "format_version": 1,
    "skill_name": "{{name}}",
    "evals": [
      {
        "id": 1,
        "prompt": "Total sales.csv by region and save the result as totals.csv. Tell me the figures too.",
        "expected_output": "West 2040.00, North 1755.65 and South 265.15, in the reply and in totals.csv.",
        "files": ["evals/files/sales.csv"],
        "expected_script": "scripts/total_by.py",
        "expectations": [
          {"text": "The totals are saved", "rule": "contains", "path": "totals.csv", "values": ["1755.65", "265.15"], "match": "all", "weight": 2},
          {"text": "The export is left as it was", "rule": "file_equals", "path": "sales.csv", "expected": "evals/files/sales.csv", "required": true},
          {"text": "North is right", "rule": "regex", "pattern": "1,?755\\.65"},
          {"text": "South takes off the refund", "rule": "contains", "values": ["265.15"], "match": "any"}
        ]
      },
      {
        "id": 2,
        "prompt": "How many hours went into each project in hours.csv?",
        "expected_output": "Atlas 13.75 and Beacon 4.75, with the file's own total line left out.",
        "files": ["evals/files/hours.csv"],
        "needs_tools": true,
        "expectations": [
          {"text": "Atlas is right", "rule": "regex", "pattern": "13[.,]75"},
          {"text": "Beacon is right", "rule": "regex", "pattern": "\\b4[.,]75"},
          "Says that the file's total line was not counted as a project."
        ]
      }
    ]
  }

triggers.json: |
  {
    "format_version": 1,
    "skill_name": "{{name}}",
    "queries": [
      {"query": "how much did we spend per category? the export is in ~/Downloads/card-march.csv", "should_trigger": true},
      {"query": "Add up the hours in timesheet.tsv for each project", "should_trigger": true},
      {"query": "I need revenue by region out of this csv, biggest first", "should_trigger": true},
      {"query": "which supplier did we pay most last year? see payments.csv (semicolons, German numbers)", "should_trigger": true},
      {"query": "break down donations.csv by campaign and save the sums as a new file", "should_trigger": true},
      {"query": "Convert customers.csv to JSON", "should_trigger": false},
      {"query": "remove the duplicate emails from contacts.csv", "should_trigger": false},
      {"query": "What's the SQL for summing orders per customer?", "should_trigger": false},
      {"query": "Pull the total off this scanned receipt", "should_trigger": false},
      {"query": "my SUMIF formula gives #VALUE!, what's wrong with it?", "should_trigger": false}
    ]
  }

files/hours.csv: |
  Timesheet for February
  project;task;hours
  Atlas;Design;7,5
  Beacon;Testing;3,25
  Atlas;Review;6,25
  Beacon;Release;1,5
  Total;;18,5

files/sales.csv: |
  date,region,customer,amount
  2026-01-05,North,"Birch, Oak & Co",1250.40
  2026-01-09,South,Café Lumière,310.25
  2026-01-14,North,Harbour Books,89.95
  2026-01-20,West,Harbour Books,2040.00
  2026-01-22,South,Café Lumière,-45.10
  2026-01-28,North,Field Supply,415.30
