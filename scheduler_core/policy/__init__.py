"""Pure rules: job policy, deferral, opening hours, shares and permissions."""
