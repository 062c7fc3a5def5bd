"""Getting answers: requests, the answer log, worksheets and adapters."""
