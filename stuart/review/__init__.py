"""What reviewers read: a pull request by record, and how a codebase has fared."""
