"""The reference rasteriser, in plain torch with autograd. The other rasterisers are tested against it."""

import torch

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.perception.splats import model
from mint_ros.perception.splats.autograd import GaussianParams, render_with_autograd

TILE_SIZE = 16


def rasterize(splats: Array, camera: Pinhole, pose: Array) -> model.RenderOutput:
    """Render `splats` with torch on the CPU; see `Rasteriser`."""
    view_matrix = torch.linalg.inv(torch.tensor(pose)).float()
    return render_with_autograd(splats, "cpu", lambda params: render_gaussians(params, camera, view_matrix))


def render_gaussians(params: GaussianParams, camera: Pinhole, view_matrix: torch.Tensor) -> torch.Tensor:
    """Return the (h, w, CHANNELS) image. `view_matrix` is (4, 4), from the world to the optical frame."""
    depth = params.means.detach() @ view_matrix[2, :3] + view_matrix[2, 3]
    order = depth.argsort(stable=True)
    params = GaussianParams(*(tensor[order[depth[order] >= model.NEAR_PLANE_M]] for tensor in params))
    centres, covariances, z = project_gaussians(params, camera, view_matrix)
    conics = torch.linalg.inv(covariances)
    features = torch.cat([params.colours, z[:, None], torch.ones_like(z)[:, None]], dim=1)
    sigmas2 = 2 * (params.opacities / model.MIN_ALPHA).log().clamp(min=0)
    radii = (sigmas2[:, None] * covariances.diagonal(dim1=1, dim2=2)).sqrt().detach()
    low, high = centres.detach() - radii, centres.detach() + radii
    attributes = torch.cat([centres, conics.flatten(1), params.opacities[:, None], features], dim=1)

    bands = []
    for rows in torch.arange(camera.height).split(TILE_SIZE):
        band = ((high[:, 1] >= rows[0]) & (low[:, 1] <= rows[-1])).nonzero()[:, 0]
        in_band, tiles = attributes[band], []
        for columns in torch.arange(camera.width).split(TILE_SIZE):
            in_tile = in_band[(high[band, 0] >= columns[0]) & (low[band, 0] <= columns[-1])]
            u, v, uu, uv, _, vv, opacity = in_tile[:, :7].T
            du, dv = columns[None, :, None] - u, rows[:, None, None] - v
            alpha = (opacity * torch.exp(-(uu * du**2 + vv * dv**2) / 2 - uv * du * dv)).clamp(max=model.MAX_ALPHA)
            alpha = alpha * (alpha >= model.MIN_ALPHA)
            transmittance = torch.cumprod(1 - alpha, dim=-1)
            tiles.append(
                (alpha * transmittance / (1 - alpha) * (transmittance > model.MIN_TRANSMITTANCE)) @ in_tile[:, 7:]
            )
        bands.append(torch.cat(tiles, dim=1))
    return torch.cat(bands)


def project_gaussians(
    params: GaussianParams, camera: Pinhole, view_matrix: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return the (n, 2) centres and (n, 2, 2) covariances on the screen, in pixels, and the (n,) depths in m."""
    points = params.means @ view_matrix[:3, :3].T + view_matrix[:3, 3]
    focal, centre = torch.tensor([camera.fx, camera.fy]), torch.tensor([camera.cx, camera.cy])
    size, depth = torch.tensor([camera.width, camera.height]), points[:, 2:]
    centres = points[:, :2] / depth * focal + centre
    clamped_centres = centres.clamp(-model.FRUSTUM_MARGIN * size - 0.5, (1 + model.FRUSTUM_MARGIN) * size - 0.5)
    jacobian = (
        torch.cat([focal.diag().expand(len(points), 2, 2), (centre - clamped_centres)[..., None]], dim=2)
        / depth[..., None]
    )
    w, x, y, z = torch.nn.functional.normalize(params.quats).T
    rotation = torch.stack(
        [
            torch.stack([1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)], dim=1),
            torch.stack([2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)], dim=1),
            torch.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], dim=1),
        ],
        dim=1,
    )
    covariance_factor = jacobian @ view_matrix[:3, :3] @ (rotation * params.scales[:, None])
    return centres, covariance_factor @ covariance_factor.mT + model.EPS2D * torch.eye(2), depth[:, 0]
