"""Shaped links between network namespaces, and the engines that run programs over them."""
