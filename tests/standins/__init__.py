"""
Stand-ins for repositories that tests cannot reach: tiny real debs and wheels with the true names,
dependencies and layouts, in signed archives on loopback. Real apt, dpkg, ldconfig and uv act on them.
"""
