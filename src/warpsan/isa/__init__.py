"""What each computing instruction means, independent of any back end."""
