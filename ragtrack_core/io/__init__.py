"""Reading and writing bags, videos, datasets, tables and pages."""
