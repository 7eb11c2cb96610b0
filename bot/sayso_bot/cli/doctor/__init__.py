"""`sayso doctor`: looks for what would keep a request from reaching a person, and changes nothing."""
