"""Jobs that run as EC2 instances. docs/ec2.md says what is promised, and why it holds."""
