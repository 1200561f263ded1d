"""What a model can do with prompts and picture files. The `sprig` commands are thin over these."""
