"""What every service needs to run on Kafka. It imports none of them."""
