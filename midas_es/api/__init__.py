"""The functions behind the commands. They validate arguments, call the pipeline, and hand data to reports."""
