"""The endings of pictures' and videos' file names, in lower case."""

RAW_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf"),
    *(".rw2", ".rwl", ".pef", ".srw", ".3fr", ".fff", ".iiq", ".mos", ".mef", ".mrw", ".erf"),
    *(".dcr", ".kdc", ".x3f"),
)
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo", ".png", ".apng", ".bmp", ".dib", ".gif"),
    *(".tif", ".tiff", ".webp", ".heic", ".heif", ".hif", ".avif", ".jxl", ".dpx", ".insp"),
    *(".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".ppm", ".pgm", ".pbm", ".pnm"),
    *RAW_SUFFIXES,
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".mkv", ".webm", ".avi", ".divx", ".wmv", ".asf", ".flv"),
    *(".mpg", ".mpeg", ".mpe", ".m1v", ".m2v", ".vob", ".mod", ".ts", ".mts", ".m2ts", ".m2t"),
    *(".f4v", ".3gp", ".3g2", ".3gpp", ".ogv", ".ogg", ".ogm", ".mxf", ".dv", ".dif", ".rm"),
    *(".rmvb", ".y4m", ".tod", ".vro", ".m2p", ".mpv", ".mp2v", ".mp4v", ".evo", ".tp", ".trp"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".wtv", ".dvr-ms", ".gxf", ".mj2", ".mjp2"),
    *(".mjpeg", ".mjpg", ".dav", ".ivf", ".nut", ".nuv", ".nsv", ".xvid", ".insv", ".360"),
)
# Small copies that cameras keep beside their clips.
PROXY_SUFFIXES = (".lrv", ".lrf", ".thm")
# Pictures and videos that hlf cannot decode, but names.
UNREAD_SUFFIXES = (
    *(".psd", ".psb", ".xcf", ".exr", ".hdr", ".cin", ".tga", ".pcx", ".pict", ".pct", ".sgi"),
    *(".jxr", ".wdp", ".qoi", ".dds", ".pcd", ".dcm", ".fits", ".eps", ".svg", ".raw", ".gpr"),
    *(".braw", ".r3d", ".ari", ".arx", ".crm", ".nev", ".cine", ".mlv", ".swf", ".bik", ".amv"),
)
