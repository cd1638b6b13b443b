_target_: own_methods.Centroids
mishap: none
