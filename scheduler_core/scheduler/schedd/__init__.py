"""What reaches the queue: clients' requests, backends' reports, periodic policy and a restart."""
