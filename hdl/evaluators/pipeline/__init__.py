"""The parts of `PipelineEvaluator`: vectors as streams, their memories and their timeline."""
