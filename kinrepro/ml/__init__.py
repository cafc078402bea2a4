"""Subject splits, the training loop, SVM solvers and the model file."""
