"""Önal Ertuğrul, Jeni and Dibeklioğlu (2018): synthesis of a child's expression from a parent's."""
