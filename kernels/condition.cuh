// The arithmetic of conditions.
