"""Archives on disk, their schemas, and safe writing."""
