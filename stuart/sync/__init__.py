"""Keep the database, the files on disk and git in step."""
