"""Plot style, face figures, table formatting and verdict rules."""
