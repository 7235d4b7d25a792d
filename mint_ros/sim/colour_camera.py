"""The colour camera: MuJoCo's offscreen renderer on EGL, which needs no display and no GPU."""

import math
import os
from collections.abc import Sequence
from typing import Any

import cv2
import mujoco
import numpy as np

from mint_ros.core.geometry import Array, Pinhole
from mint_ros.messages import Picture
from mint_ros.sim.human_model import Capsule
from mint_ros.sim.open_sky import SKY_DEPTH_M, SKY_RGB, compute_sky_mask
from mint_ros.sim.post_processing import PostProcessor
from mint_ros.sim.ray_casting import Rays, build_camera_rays, find_in_view
from mint_ros.sim.raycast_scene import RaycastScene, build_scenario_capsules
from mint_ros.sim.scenario import Scenario
from mint_ros.sim.visual_model import build_visual_model

CAMERA = Pinhole.from_fov(640, 480)
NEAR_PLANE_M = 0.05
LENS_BLUR_PX = 0.55
MAX_CAPSULES_PER_PERSON = 40


class ColourCamera:
    """Owns an OpenGL context. Use it from one thread, and call `close` afterwards."""

    def __init__(self, scenario: Scenario, world: RaycastScene, seed: int) -> None:
        spec = build_visual_model(scenario, build_scenario_capsules(scenario, seed))
        spec.visual.global_.offwidth, spec.visual.global_.offheight = CAMERA.width, CAMERA.height
        quality = spec.visual.quality
        quality.offsamples, quality.shadowsize, quality.numslices, quality.numstacks = 0, 0, 12, 8
        model = spec.compile()
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        self._scene = mujoco.MjvScene(model, model.ngeom + MAX_CAPSULES_PER_PERSON * len(scenario.walkers))
        mujoco.mjv_updateScene(
            model, data, mujoco.MjvOption(), None, mujoco.MjvCamera(), mujoco.mjtCatBit.mjCAT_ALL, self._scene
        )
        self._scenario, self._static_geom_count = scenario, self._scene.ngeom
        mesh_geoms = [
            geom for geom in self._scene.geoms[: self._static_geom_count] if geom.type == mujoco.mjtGeom.mjGEOM_MESH
        ]
        vertices = [np.reshape(spec.meshes[model.geom_dataid[geom.objid]].uservert, (-1, 3)) for geom in mesh_geoms]
        self._mesh_geoms = mesh_geoms
        self._mesh_bounds = np.array([(*points.min(axis=0), *points.max(axis=0)) for points in vertices], np.float32)
        self._far_plane_m = math.hypot(*scenario.size) + 1
        for gl_camera in self._scene.camera:
            gl_camera.frustum_near, gl_camera.frustum_far = NEAR_PLANE_M, self._far_plane_m
            gl_camera.frustum_center, gl_camera.frustum_width = 0, NEAR_PLANE_M * CAMERA.width / 2 / CAMERA.fx
            gl_camera.frustum_top = NEAR_PLANE_M * CAMERA.height / 2 / CAMERA.fy
            gl_camera.frustum_bottom = -gl_camera.frustum_top
        self._post_processor = PostProcessor(world)
        self._gl_context = _create_gl_context()
        self._gl_context.make_current()
        self._render_context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._render_context)

    def capture_image(self, pose: Array, t: float, walkers: Sequence[Capsule] = ()) -> Picture:
        """Render and post-process the image at `pose`, (4, 4) optical to building frame.

        `t` (s) animates flames and smoke.
        """
        self._scene.ngeom = self._static_geom_count + len(walkers)
        for index, capsule in enumerate(walkers, self._static_geom_count):
            geom, geom_type = self._scene.geoms[index], mujoco.mjtGeom.mjGEOM_CAPSULE
            mujoco.mjv_initGeom(
                geom, geom_type, np.zeros(3), np.zeros(3), np.zeros(9), np.array([*capsule.colour, 1], "f")
            )
            mujoco.mjv_connector(geom, geom_type, capsule.radius, capsule.start, capsule.end + 1e-5)
        rays = build_camera_rays(CAMERA, pose)
        pixels, depth = self._render_scene(pose, rays)
        if self._scenario.open_air:
            is_sky = compute_sky_mask(self._scenario, rays, depth)
            pixels[is_sky], depth[is_sky] = SKY_RGB, SKY_DEPTH_M
        self._post_processor.apply_effects(pixels, depth, rays, float(t))
        return Picture(cv2.GaussianBlur(pixels, (3, 3), LENS_BLUR_PX), CAMERA)

    def render_surfaces(self, pose: Array) -> tuple[Array, Array]:
        """Return (h, w, 3) uint8 RGB and (h, w) float32 depth (m) at the (4, 4) optical `pose`, without
        post-processing.
        """
        return self._render_scene(pose, build_camera_rays(CAMERA, pose))

    def _render_scene(self, pose: Array, rays: Rays) -> tuple[Array, Array]:
        visible_indices = set(find_in_view(self._mesh_bounds, 0.0, rays).tolist())
        for index, geom in enumerate(self._mesh_geoms):  # MuJoCo does no frustum culling
            geom.type = mujoco.mjtGeom.mjGEOM_MESH if index in visible_indices else mujoco.mjtGeom.mjGEOM_NONE
        for gl_camera in self._scene.camera:
            gl_camera.pos, gl_camera.forward, gl_camera.up = pose[:3, 3], pose[:3, 2], -pose[:3, 1]
        self._scene.lights[0].dir = pose[:3, 2]  # the headlight
        viewport = mujoco.MjrRect(0, 0, CAMERA.width, CAMERA.height)
        pixels = np.empty((CAMERA.height, CAMERA.width, 3), np.uint8)
        depth_buffer = np.empty((CAMERA.height, CAMERA.width), np.float32)
        self._gl_context.make_current()
        mujoco.mjr_render(viewport, self._scene, self._render_context)
        mujoco.mjr_readPixels(pixels, depth_buffer, viewport, self._render_context)
        # OpenGL's rows run upward, and its depth buffer is linear in 1 / depth.
        return pixels[::-1].copy(), NEAR_PLANE_M / (1 - depth_buffer[::-1] * (1 - NEAR_PLANE_M / self._far_plane_m))

    def close(self) -> None:
        """Release the context."""
        self._gl_context.make_current()
        self._render_context.free()
        self._gl_context.free()


def _create_gl_context() -> Any:
    """Create a context on the backend that MUJOCO_GL names, or else on EGL: MuJoCo's default needs a display."""
    if os.environ.get("MUJOCO_GL"):
        return mujoco.GLContext(CAMERA.width, CAMERA.height)
    from mujoco.egl import GLContext

    return GLContext(CAMERA.width, CAMERA.height)
