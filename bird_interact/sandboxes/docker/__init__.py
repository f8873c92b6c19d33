"""Either engine, and the test cases, inside pooled containers."""
