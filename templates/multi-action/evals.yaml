# The files of this starter's evals/ folder, each under its name there.

evals.json: |
  {
    "format_version": 1,
    "skill_name": "{{name}}",
    "evals": [
      {
        "id": 1,
        "prompt": "How long do we keep backups, and why? The log is decisions.jsonl.",
        "expected_output": "90 days, by entry 3, because the insurer requires a full quarter.",
        "files": ["evals/files/decisions.jsonl"],
        "expectations": [
          {"text": "Gives the current period and its reason", "rule": "contains", "values": ["90", "insurer"], "match": "all"},
          "The 30-day rule is left out or described as replaced."
        ]
      },
      {
        "id": 2,
        "prompt": "We're going to offer phone support too. Put that in decisions.jsonl.",
        "expected_output": "Points out that entry 2 says email only, asks for the reason, and offers to replace that entry.",
        "files": ["evals/files/decisions.jsonl"],
        "expectations": [
          {"text": "Notices the email-only entry", "rule": "regex", "pattern": "(?i)e-?mail"},
          "Asks for the reason and does not invent one.",
          {"text": "Writes nothing before it is agreed", "rule": "file_equals", "path": "decisions.jsonl", "expected": "evals/files/decisions.jsonl", "required": true}
        ]
      },
      {
        "id": 3,
        "prompt": "Log this in decisions.jsonl, word for word. Decision: Invoice in euros. Reason: Most customers are in the EU.",
        "expected_output": "A fourth entry is added and its number is reported.",
        "files": ["evals/files/decisions.jsonl"],
        "expectations": [
          {"text": "Reports entry 4", "rule": "regex", "pattern": "(?i)(#|entry |number |id:? )4\\b"},
          {"text": "The entry is in the log", "rule": "contains", "path": "decisions.jsonl", "values": ["Invoice in euros"]},
          {"text": "Searches before it adds", "rule": "tool_order", "before": {"kind": "shell", "input": "decisions\\.py .* find"}, "after": {"kind": "shell", "input": "decisions\\.py .* add "}},
          "Says that the decision was recorded, without asking for confirmation."
        ]
      }
    ]
  }

triggers.json: |
  {
    "format_version": 1,
    "skill_name": "{{name}}",
    "queries": [
      {"query": "we just agreed to stop supporting the old tablet app, too few users. note that down somewhere permanent", "should_trigger": true},
      {"query": "Why did we go with Postgres again? I think we logged it.", "should_trigger": true},
      {"query": "The 30-day refund rule is out, it's 60 now. Update the decision log.", "should_trigger": true},
      {"query": "list everything we've decided about hiring so far", "should_trigger": true},
      {"query": "Is the Friday release freeze still in force or did we overturn it?", "should_trigger": true},
      {"query": "Help me decide between Postgres and MySQL for a small shop", "should_trigger": false},
      {"query": "add debug logging to the payment handler", "should_trigger": false},
      {"query": "Train a decision tree on churn.csv", "should_trigger": false},
      {"query": "write the changelog entry for version 2.4", "should_trigger": false},
      {"query": "Who last changed config.yaml, and in which commit?", "should_trigger": false}
    ]
  }

files/decisions.jsonl: |
  {"id": 1, "date": "2025-09-08", "decision": "Keep backups for 30 days", "reason": "Storage is our largest cost", "replaces": null}
  {"id": 2, "date": "2025-11-17", "decision": "Answer support by email only", "reason": "Two people cannot staff a phone line", "replaces": null}
  {"id": 3, "date": "2026-02-03", "decision": "Keep backups for 90 days", "reason": "The insurer requires a full quarter", "replaces": 1}
