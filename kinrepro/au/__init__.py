"""Action unit (AU) detectors behind one interface."""
