# The files of this starter's evals/ folder, each under its name there.

evals.json: |
  {
    "format_version": 1,
    "skill_name": "{{name}}",
    "evals": [
      {
        "id": 1,
        "prompt": "Turn launch-notes.txt into minutes.md, and show the minutes in your reply.",
        "expected_output": "Minutes with the 14-day trial as the one decision, Priya's copy due on 16 April, the logo unassigned and the referral discount left open.",
        "files": ["evals/files/launch-notes.txt"],
        "expected_script": "scripts/check_minutes.py",
        "expectations": [
          {"text": "Priya's action is due on the Thursday after the meeting", "rule": "regex", "path": "minutes.md", "pattern": "Priya.*(2026-04-16|16 April|April 16)"},
          {"text": "The minutes are short", "rule": "word_count", "min": 20, "max": 200},
          "The referral discount is an open question and not a decision.",
          "The logo task is marked as having no owner."
        ]
      },
      {
        "id": 2,
        "prompt": "What came out of this call? It's in undated-call.txt.",
        "expected_output": "Mei sends the floor plan, with no calendar date. The month of the move is an open question.",
        "files": ["evals/files/undated-call.txt"],
        "expectations": [
          {"text": "Both months are mentioned", "rule": "contains", "values": ["June", "July"], "match": "all"},
          "The month of the move is presented as unresolved.",
          "No calendar date is invented for the floor plan."
        ]
      }
    ]
  }

triggers.json: |
  {
    "format_version": 1,
    "skill_name": "{{name}}",
    "queries": [
      {"query": "here are my scribbles from this morning's standup, can you turn them into something I can send round?", "should_trigger": true},
      {"query": "Write up minutes from board-call-transcript.txt", "should_trigger": true},
      {"query": "who agreed to do what in this call? pasting the transcript below", "should_trigger": true},
      {"query": "Two people missed the planning session. Make them a recap from my notes, with the deadlines.", "should_trigger": true},
      {"query": "tidy these 1:1 notes into decisions and follow-ups pls", "should_trigger": true},
      {"query": "Draft an agenda for Thursday's planning meeting", "should_trigger": false},
      {"query": "find a 30 minute slot next week that works for Lisbon and Singapore", "should_trigger": false},
      {"query": "Summarise my lecture notes on cell division for the exam", "should_trigger": false},
      {"query": "transcribe standup-recording.m4a word for word", "should_trigger": false},
      {"query": "Our meetings always run over. How do I keep them shorter?", "should_trigger": false}
    ]
  }

files/launch-notes.txt: |
  launch sync, Tue 14 April 2026
  - pricing page copy is late again. Priya will finish it by Thursday
  - long talk about the trial. settled: 14 days, no card needed
  - Tomas floated a referral discount, no one had numbers
  - status page still has the old logo, needs doing

files/undated-call.txt: |
  Mei: I can send the floor plan on Friday.
  Omar: Good. So we move in June?
  Mei: The lease says July.
  Omar: I was sure it was June. Anyway, I have to run.
