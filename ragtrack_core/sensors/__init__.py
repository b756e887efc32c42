"""From camera messages to registered, tone-mapped frames."""
