"""The seven whole-frame features of Ekenel et al. (TRECVID 2008)."""
