"""One description of a result, shown as text or as a page."""
