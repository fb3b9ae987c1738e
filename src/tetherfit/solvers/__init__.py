"""Arrays in, arrays out. Nothing here knows of names, tables or printing."""
