"""The HTML views of a result: report.html, the comparison page and notebook displays. Described in docs/report.md."""
