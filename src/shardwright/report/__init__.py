"""`report.html`: one self-contained page by which to judge a dataset."""
