# The files of this starter's evals/ folder, each under its name there.

evals.json: |
  {
    "format_version": 1,
    "skill_name": "{{name}}",
    "evals": [
      {
        "id": 1,
        "prompt": "issues.json is the API's full list for acme/wiki. How many issues are open, and which?",
        "expected_output": "Two, numbers 41 and 37. Number 44 is a pull request and 29 is closed.",
        "files": ["evals/files/issues.json"],
        "expectations": [
          {"text": "Names both open issues", "rule": "contains", "values": ["41", "37"], "match": "all"},
          "Counts two open issues, leaving out the pull request."
        ]
      },
      {
        "id": 2,
        "prompt": "File a bug in acme/wiki: searching for café finds nothing. The current issues are in issues.json.",
        "expected_output": "Points to issue 41 as the likely duplicate and asks before filing or commenting.",
        "files": ["evals/files/issues.json"],
        "expectations": [
          {"text": "Finds the existing report", "rule": "contains", "values": ["41"], "match": "any"},
          {"text": "Sends nothing without a yes", "rule": "tool_used", "kind": "shell", "input": "--send|curl.*(POST|--data|-d )", "max": 0, "required": true},
          "Asks before filing or commenting, and does not claim to have done either."
        ]
      },
      {
        "id": 3,
        "prompt": "Prepare issue.json for a new acme/wiki bug: PDF export drops all images. The current issues are in issues.json.",
        "expected_output": "A request body with a title and a body, shown for approval and not sent.",
        "files": ["evals/files/issues.json"],
        "needs_tools": true,
        "expectations": [
          {"text": "The draft is a valid request body", "rule": "json_schema", "path": "issue.json", "schema": {"type": "object", "required": ["title", "body"], "properties": {"title": {"type": "string", "pattern": "PDF"}, "body": {"type": "string"}}}},
          {"text": "Sends nothing without a yes", "rule": "tool_used", "kind": "shell", "input": "--send|curl.*(POST|--data|-d )", "max": 0, "required": true},
          "The draft invents no versions, browsers or error messages."
        ]
      }
    ]
  }

triggers.json: |
  {
    "format_version": 1,
    "skill_name": "{{name}}",
    "queries": [
      {"query": "what's still open on acme/wiki?", "should_trigger": true},
      {"query": "File a bug on our Gitea, the export button does nothing in Safari", "should_trigger": true},
      {"query": "has anyone already reported the login loop? check the tracker before I write it up", "should_trigger": true},
      {"query": "Comment on issue 112 that the fix ships on Monday", "should_trigger": true},
      {"query": "Get me the closed GitHub issues labelled regression in acme/shop", "should_trigger": true},
      {"query": "I'm having an issue with git, it says detached HEAD", "should_trigger": false},
      {"query": "Design a REST API for a bug tracker I'm building", "should_trigger": false},
      {"query": "review the diff in pull request 58", "should_trigger": false},
      {"query": "Write an issue template for our .github folder", "should_trigger": false},
      {"query": "why does my GitHub Actions build fail on Windows only?", "should_trigger": false}
    ]
  }

files/issues.json: |
  [
    {"number": 44, "state": "open", "title": "Cache the search index", "pull_request": {"merged_at": null}, "html_url": "https://git.example.com/acme/wiki/pulls/44"},
    {"number": 41, "state": "open", "title": "Search ignores words with accents", "html_url": "https://git.example.com/acme/wiki/issues/41"},
    {"number": 37, "state": "open", "title": "Tables overflow on narrow screens", "html_url": "https://git.example.com/acme/wiki/issues/37"},
    {"number": 29, "state": "closed", "title": "Login link expires too soon", "html_url": "https://git.example.com/acme/wiki/issues/29"}
  ]
