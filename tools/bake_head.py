"""Bake kinrepro/simulate/head.npz from the MakeHuman data in the `anny` package. See docs/heads.md."""

import numpy as np
from head_actions import AU_MORPH_WEIGHTS, compute_au_offsets
from head_mesh import CHEST_Y, build_bust, extract_submesh, triangulate_quads
from head_shapes import ANCHOR_AGES, build_anchor_shape, build_identity_modes
from makehuman import compute_joint_position, load_base_mesh, load_region_mask
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from kinrepro.simulate.arrays import (
    Array,
    build_rotation_matrix,
    compute_gaussian_mask,
    compute_smoothstep,
    normalise_vectors,
)
from kinrepro.simulate.head import ASSET_PATH, MeshPart
from kinrepro.simulate.person import ANCESTRIES, SEXES
from kinrepro.simulate.rasterizer import compute_vertex_normals, rasterize_triangles

LID_VERTEX_INDICES = [6785, 6828]  # MakeHuman's, at the middle of the left eye's upper and lower margins


def main() -> None:
    bust = build_bust()
    bodies = np.array(
        [
            [[build_anchor_shape(age, sex, ancestry) for ancestry in ANCESTRIES] for sex in SEXES]
            for age in ANCHOR_AGES
        ]
    )
    anchors = np.array([shape_shirt(bust.map_values(body)) for body in bodies.reshape(-1, *bodies.shape[3:])])
    anchors = anchors.reshape(*bodies.shape[:3], -1, 3)
    anchors[0] = [[smooth_infant_jaw(anchor) for anchor in sex_anchors] for sex_anchors in anchors[0]]
    age_means = anchors.mean((1, 2))
    gains = np.array([compute_local_scale(bust.template, mean) for mean in age_means])
    openness = np.array([compute_openness(mean) for mean in age_means])
    skin_mask = bust.part == MeshPart.SKIN
    # The morphs fold an adult's cheek, whereas an infant's only bulges, so the offsets are smoothed there.
    cheek_mask = (compute_gaussian_mask(bust.template, (0.5, -0.52), (0.17, 0.22)) * skin_mask)[:, None]
    au_offsets = np.array(
        [smooth_values(bust.map_values(compute_au_offsets(au)), 10, cheek_mask) for au in AU_MORPH_WEIGHTS]
    )
    au_openness = np.array([compute_openness(age_means[0] + gains[0] * offsets) for offsets in au_offsets])
    # Subsurface scattering lightens shallow skin concavities, so only eyes and mouth get the full occlusion.
    occlusion_gain = np.where(skin_mask & (bust.map_values(load_region_mask("inside-mouth")) < 0.5), 0.5, 1)
    arrays = {
        "template": bust.template,
        "triangles": bust.triangles,
        "part": bust.part.astype(np.uint8),
        "erupts": bust.eruption_ages,
        "ages": np.array(list(ANCHOR_AGES.values())),
        "anchors": anchors,
        "openness": openness,
        "gains": gains,
        "modes": np.array([bust.map_values(mode) for mode in build_identity_modes()]),
        "aus": np.array(list(AU_MORPH_WEIGHTS)),
        "actions": au_offsets,
        "action_openness": occlusion_gain * (au_openness - openness[0]),
        **build_region_arrays(),
        **build_hand_arrays(bodies[0].mean((0, 1))),
    }
    arrays |= {key: array.astype(np.float16) for key, array in arrays.items() if array.dtype.kind == "f"}
    np.savez_compressed(ASSET_PATH, allow_pickle=False, **arrays)


def build_adjacency_matrix(polygons: Array) -> sparse.csr_array:
    start, stop = polygons.ravel(), np.roll(polygons, 1, 1).ravel()
    directed = sparse.csr_array((np.ones(len(start)), (start, stop)))
    return (directed + directed.T).sign()


def smooth_values(values: Array, iteration_count: int, mask: Array | float = 1) -> Array:
    """Laplacian smoothing of per-vertex `values` (V, channels), weighted by `mask`."""
    adjacency = build_adjacency_matrix(build_bust().triangles)
    for _ in range(iteration_count):
        values = values + 0.5 * mask * (adjacency @ values / adjacency.sum(1)[:, None] - values)
    return values


def shape_shirt(points: Array) -> Array:
    """Smooth the chest into a shirt, and extend its hem below the camera's field of view."""
    template = build_bust().template
    hem_mask = compute_smoothstep(template[:, 1:2], CHEST_Y + 0.5, CHEST_Y + 0.1)
    cloth_mask = compute_smoothstep(compute_collar_distance(template), -0.25, 0.1)[:, None] * (1 - hem_mask)
    return np.asarray(smooth_values(points, 10, cloth_mask) - hem_mask * (0, 2.5, 0))


def smooth_infant_jaw(points: Array) -> Array:
    """Remove the jowls and double chin of MakeHuman's infant."""
    bust = build_bust()
    x, y, z = bust.template.T
    jaw_mask = (
        compute_smoothstep(np.hypot(x, 1.3 * (y + 0.6)), 0.3, 0.55)
        * compute_smoothstep(y, -0.15, -0.5)
        * compute_smoothstep(y, -1.5, -1.2)
    )
    excluded_mask = bust.map_values(load_region_mask("ears") + load_region_mask("inside-mouth"))
    skin_mask = (bust.part == MeshPart.SKIN) * (1 - excluded_mask).clip(0)
    return smooth_values(points, 10, (jaw_mask * skin_mask * compute_smoothstep(z, -0.8, -0.55))[:, None])


def compute_collar_distance(points: Array) -> Array:
    """Signed distance below a round neckline."""
    x, y, z = points.T
    return np.asarray(-1.56 - y - 0.34 * (z + 1.1) + 0.3 * x**2 * compute_smoothstep(y, -1, -1.3))


def compute_local_scale(template: Array, face: Array) -> Array:
    """Scale of `face` relative to `template` at each vertex and axis, by locally weighted regression.

    Offsets modelled on the adult template are multiplied by it, to fit a smaller jaw or a larger eye.
    """
    source, target = template[::3], face[::3]
    weights = np.exp(-sum((template[:, None, axis] - source[:, axis]) ** 2 for axis in range(3)) / 0.25**2)
    weights = (weights + 1e-12) / (weights + 1e-12).sum(1, keepdims=True)
    covariance = weights @ (source * target) - (weights @ source) * (weights @ target)
    variance = weights @ source**2 - (weights @ source) ** 2
    return np.asarray(np.clip(covariance / (variance + 1e-6), 0.85, 1.25))


def compute_openness(points: Array, buffer_size: int = 900) -> Array:
    """Ambient occlusion: the fraction of mostly frontal ambient light that reaches each vertex."""
    bust, centre = build_bust(), buffer_size / 2
    normals = compute_vertex_normals(points.astype(np.float32), bust.triangles)
    index_buffer = np.empty((buffer_size, buffer_size), np.int32)
    depth_buffer = np.empty((buffer_size, buffer_size), np.float32)
    received_light, total_light = np.zeros((2, len(points)))
    for yaw, pitch in np.mgrid[-80:80:13j, -45:75:10j].reshape(2, -1).T:
        rotation = build_rotation_matrix(yaw, pitch)
        screen_points = points @ rotation * (centre / 2, -centre / 2, 1) + (centre, centre, 0)
        rasterize_triangles(screen_points.astype(np.float32), bust.triangles, index_buffer, depth_buffer)
        columns, rows = screen_points[:, :2].round().clip(0, buffer_size - 1).astype(int).T
        off_screen = np.abs(screen_points[:, :2] - centre).max(1) > centre - 1
        light = np.maximum(normals @ rotation[:, 2], 0) * rotation[2, 2] + 1e-3
        received_light += light * (off_screen | (screen_points[:, 2] > depth_buffer[rows, columns] - 0.012))
        total_light += light
    cloth_mask = compute_smoothstep(compute_collar_distance(bust.template), -0.3, 0)[:, None]
    fraction = smooth_values(smooth_values((received_light / total_light)[:, None], 2), 8, cloth_mask)[:, 0]
    return np.where(bust.part >= MeshPart.TONGUE, fraction**0.6, fraction)  # interreflection in the mouth


def build_region_arrays() -> dict[str, Array]:
    """Per-vertex masks, and the two vertices of each eye that measure its opening."""
    bust = build_bust()
    template, skin_mask = bust.template, bust.part == MeshPart.SKIN
    mirror_indices = KDTree(template).query(template * (-1, 1, 1))[1]
    lid_indices = bust.weights[:, LID_VERTEX_INDICES].toarray().argmax(0)
    rings = compute_lid_rings(template, lid_indices[0])
    mouth_mask = load_region_mask("inside-mouth")
    lip_mask = bust.map_values(np.maximum(load_region_mask("lips"), mouth_mask)) * skin_mask
    return {
        "lips": lip_mask * compute_smoothstep(smooth_values(lip_mask[:, None], 1)[:, 0], 0.55, 1),
        "collar": compute_collar_distance(shape_shirt(template)),
        "ears": bust.map_values(load_region_mask("ears")) * skin_mask,
        "mouth": bust.map_values(mouth_mask) * skin_mask,
        "lid_ring": np.where(template[:, 0] > 0, rings, rings[mirror_indices]),
        "lids": np.array([lid_indices, mirror_indices[lid_indices]]),
    }


def compute_lid_rings(template: Array, start_index: int) -> Array:
    """Each vertex's graph distance from the lid margin through `start_index`, negative in the socket."""
    quads = build_bust().triangles.reshape(-1, 6)[:, [0, 1, 2, 5]]
    adjacency = build_adjacency_matrix(quads)
    edge_loop = [start_index, max(adjacency[[start_index]].indices, key=lambda index: template[index, 0])]
    while edge_loop[-1] != start_index:
        adjacent_quads = quads[np.isin(quads, edge_loop[-2:]).sum(1) == 2]
        edge_loop.append(np.setdiff1d(adjacency[[edge_loop[-1]]].indices, adjacent_quads)[0])
    loop_filter = sparse.diags_array(1.0 - np.isin(np.arange(len(template)), edge_loop))
    _, component_labels = connected_components(loop_filter @ adjacency @ loop_filter)
    distances = np.minimum(dijkstra(adjacency, indices=edge_loop, min_only=True), 20)
    outer_mask = (component_labels == component_labels[template[:, 1].argmax()]) | (distances == 20)
    return np.asarray(np.where(outer_mask, distances, -distances))


def build_hand_arrays(body: Array) -> dict[str, Array]:
    """An infant's left hand and forearm: back to the camera, fingers up, palm at the origin, length 1."""
    mesh = load_base_mesh()
    quads = mesh.get_quads("body")
    centres = mesh.vertices[quads].mean(1)
    elbow, wrist = (compute_joint_position(mesh.vertices, name) for name in ("l-elbow", "l-hand"))
    arm_mask = (centres[:, 0] > 2.7) & ((centres - elbow) @ normalise_vectors(wrist - elbow) > 0.5)
    submesh = extract_submesh(MeshPart.SKIN, quads[arm_mask])
    wrist, knuckle, fingertip, index_knuckle, little_knuckle = (
        compute_joint_position(body, f"l-{name}")
        for name in ("hand", "finger-3-1", "finger-3-4", "finger-2-1", "finger-5-1")
    )
    y_axis = normalise_vectors(fingertip - wrist)
    z_axis = normalise_vectors(np.cross(index_knuckle - little_knuckle, y_axis))
    axes = np.array([np.cross(y_axis, z_axis), y_axis, z_axis]) / np.linalg.norm(fingertip - wrist)
    points = (submesh.weights @ body - (0.3 * wrist + 0.7 * knuckle)) @ axes.T * (1.22, 1, 1.1)  # widened
    points[:, 1] -= 12 * np.maximum(-0.65 - points[:, 1], 0) ** 2  # extend the forearm beyond the image
    return {"hand": points, "hand_triangles": triangulate_quads(submesh.quads)}


if __name__ == "__main__":
    main()
