"""The polynomials that tools/fit.py describes and finds, with the highest power first."""

# fmt: off
# Within 2^-28.3.
EXP = (0.0013820967, 0.008368672, 0.041668262, 0.16666521, 0.49999994)
# Within 2^-25.0.
LOG = (0.08739714, -0.14310102, 0.14917165, -0.16570061, 0.19962133, -0.25001782, 0.33333948,
       -0.4999999)
