"""The cases against each peer, written for the peer and as kvscope's scenarios."""
