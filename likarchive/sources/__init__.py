"""Ways to make an archive: recipes, file readers, models and scans."""
