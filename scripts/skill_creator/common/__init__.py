"""What every subject needs: errors, files, tables, schemas and statistics."""
