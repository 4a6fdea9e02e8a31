"""Reading placed designs from LEF and DEF files."""
