"""Box files: plain tables, and the exports of labelling tools."""
