"""Cell-cycle phase and developmental potential for every cell."""
