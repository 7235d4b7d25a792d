# Requests a rendering of the box `place` from the splat node, which selects the best viewpoint.
string id  # chosen by the client, and copied to the reply
Box place
uint32 width 480  # px; the aspect ratio is 4:3
