"""What is built on the engine. Each feature is handed the few parts that it uses."""
