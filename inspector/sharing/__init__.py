"""A run in the forms that leave the machine: a database, a report, JSON, CSV and generated tests."""
