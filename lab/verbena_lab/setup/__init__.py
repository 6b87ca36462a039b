"""What the lab fetches and builds once, from Debian's packages."""
