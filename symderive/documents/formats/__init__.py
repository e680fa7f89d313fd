"""Files to ordered blocks of prose and mathematics."""
