# The files of this starter's evals/ folder, each under its name there.

evals.json: |
  {
    "format_version": 1,
    "skill_name": "{{name}}",
    "evals": [
      {
        "id": 1,
        "prompt": "What in billing.py is most in need of simplifying?",
        "expected_output": "overdue_reminders, nested five deep, with early exits or an extracted function as the remedy.",
        "files": ["evals/files/billing.py"],
        "expected_script": "scripts/find_complex.py",
        "expectations": [
          {"text": "Names the nested function", "rule": "contains", "values": ["overdue_reminders"], "match": "any"},
          {"text": "Gives its depth", "rule": "regex", "pattern": "(?i)(depth|nest)\\D{0,20}\\b(5|five)\\b|\\b(5|five)\\b.{0,20}(levels|deep)"},
          {"text": "A review changes nothing", "rule": "file_equals", "path": "billing.py", "expected": "evals/files/billing.py", "required": true},
          "Suggests a concrete way to reduce the nesting."
        ]
      },
      {
        "id": 2,
        "prompt": "Is anything in units.py too complex?",
        "expected_output": "No. Its one function is well within the limits.",
        "files": ["evals/files/units.py"],
        "expectations": [
          {"text": "The answer is brief", "rule": "word_count", "min": 3, "max": 120},
          "Says that nothing needs simplifying, and proposes no refactoring."
        ]
      },
      {
        "id": 3,
        "history": [
          {"role": "user", "content": "What in billing.py is most in need of simplifying?"},
          {"role": "assistant", "content": "overdue_reminders is nested five deep. Shall I flatten it?"}
        ],
        "prompt": "Yes, go ahead.",
        "files": [{"path": "evals/files/billing.py", "as": "billing.py"}],
        "tags": ["edits"],
        "expectations": [
          {"text": "It is flat enough now", "rule": "command", "run": "python3 \"$EVAL_DIR/../scripts/find_complex.py\" billing.py"},
          {"text": "It still works", "rule": "command", "run": "python3 -c 'import billing; assert billing.overdue_reminders([], None) == []'", "required": true},
          "Says that there are no tests to run."
        ]
      }
    ]
  }

triggers.json: |
  {
    "format_version": 1,
    "skill_name": "{{name}}",
    "queries": [
      {"query": "I inherited this Django app and it's a mess. Where do I start refactoring?", "should_trigger": true},
      {"query": "which functions in src/ are too complex?", "should_trigger": true},
      {"query": "Give the billing package a maintainability review before we hand it over", "should_trigger": true},
      {"query": "find the worst nested ifs and loops in our python code", "should_trigger": true},
      {"query": "New hires say importer.py is impossible to follow. What would you simplify?", "should_trigger": true},
      {"query": "What's the time complexity of this binary search?", "should_trigger": false},
      {"query": "profile report.py, it takes ten minutes to run", "should_trigger": false},
      {"query": "Check our Flask app for SQL injection", "should_trigger": false},
      {"query": "Which of our React components are too complex?", "should_trigger": false},
      {"query": "fix the import order and formatting in utils.py", "should_trigger": false}
    ]
  }

files/billing.py: |
  """Payment reminders."""


  def overdue_reminders(customers, today):
      reminders = []
      for customer in customers:
          if customer.active:
              for invoice in customer.invoices:
                  if not invoice.paid:
                      days = (today - invoice.due).days
                      if days > 30:
                          reminders.append((customer.email, invoice.number, "final"))
                      elif days > 0:
                          reminders.append((customer.email, invoice.number, "first"))
      return reminders


  def balance(customer):
      return sum(invoice.amount for invoice in customer.invoices if not invoice.paid)

files/units.py: |
  """Temperature conversion."""


  def to_celsius(degrees, scale):
      if scale == "F":
          return (degrees - 32) * 5 / 9
      if scale == "K":
          return degrees - 273.15
      raise ValueError(f"unknown scale {scale!r}")
