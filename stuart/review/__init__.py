"""Reports for reviewers: a branch's changes by record, and statistics for each commit."""
