"""Physics-informed trainers, which learn from the equations alone. Nothing here may import a solver or data.

`paper` is the recipe of the MAWNO paper. The modules of the other two recipes are, from the top down:

    full                 Trains every weight with SOAP, over a time window that grows.
    grid                 The spacing of the grid on which its operator acts.
    output_refit         Its last step: least squares for the output layer.
    error_estimate       The error of its output, from a few Newton corrections, and the loss.

    fast                 Grows the time window, then refines its mesh.
    search_state         What `fast` stores between steps.
    mesh                 The length of the next interval, and the placement of ramps.
    levenberg_marquardt  One damped Gauss-Newton step on a window.
    pointwise_window     The network at the nodes of a window, and the nodes that are held out.
    jacobian             Products with the derivative of the network's output by its weights.
    pointwise, weights   The network as a function of a single time, and its weights.
    corrections          The basis functions that stand in for a wavelet or Fourier layer.

They share:

    window               An output and its weighted residual on a part of the mesh.
    radau                The residual of Radau collocation, weighted by the error that it causes.
    scales               The map from the network's output to the states.
    rhs, jump_schedule   The right-hand side and the events of the equations, on tensors, and the times of their jumps.
"""
