"""Games: functions from a batch of coalitions to numbers."""
