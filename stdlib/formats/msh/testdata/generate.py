"""Meshes a plate and a block with Gmsh, saves them in every format, and records what Gmsh says they hold."""

import itertools

import gmsh
import numpy as np
from expect import expect

KINDS = ["point", "line", "triangle", "quadrangle", "tetrahedron", "hexahedron", "prism", "pyramid"]
occ = gmsh.model.occ


def group(dim: int, name: str, low: list[float], high: list[float]) -> None:
    found = gmsh.model.getEntitiesInBoundingBox(*np.subtract(low, 0.01), *np.add(high, 0.01), dim)
    gmsh.model.addPhysicalGroup(dim, [tag for _, tag in found], name=name)


def plate() -> None:
    left = occ.cut([(2, occ.addRectangle(0, 0, 0, 1, 1))], [(2, occ.addDisk(0.5, 0.5, 0, 0.25, 0.25))])[0]
    right = [(2, occ.addRectangle(-2, 0, 0, 1, 1))]
    occ.mirror(right, 1, 0, 0, 0)  # so that its elements run clockwise
    occ.fragment(left, right)
    occ.synchronize()
    group(2, "sand", [0, 0, 0], [1, 1, 0])
    group(2, "stiff clay", [1, 0, 0], [2, 1, 0])
    group(2, "all", [0, 0, 0], [2, 1, 0])
    group(1, "well", [0.25, 0.25, 0], [0.75, 0.75, 0])
    group(1, "outlet", [2, 0, 0], [2, 1, 0])
    gmsh.option.setNumber("Mesh.MeshSizeMax", 0.07)


def block() -> None:
    occ.cut([(3, occ.addBox(0, 0, 0, 2, 1, 1))], [(3, occ.addCylinder(0.5, 0.5, 0, 0, 0, 1, 0.25))])
    probe = occ.addPoint(1.5, 0.5, 0.5)
    occ.synchronize()
    gmsh.model.mesh.embed(0, [probe], 3, 1)
    group(3, "all", [0, 0, 0], [2, 1, 1])
    group(2, "well", [0.25, 0.25, 0], [0.75, 0.75, 1])
    group(2, "outlet", [2, 0, 0], [2, 1, 1])
    gmsh.option.setNumber("Mesh.MeshSizeMax", 0.25)


def extruded() -> None:
    base = occ.cut([(2, occ.addRectangle(0, 0, 0, 2, 1))], [(2, occ.addDisk(0.5, 0.5, 0, 0.25, 0.25))])[0]
    occ.extrude(base, 0, 0, 1, numElements=[2], recombine=True)
    occ.synchronize()
    group(3, "all", [0, 0, 0], [2, 1, 1])
    group(2, "well", [0.25, 0.25, 0], [0.75, 0.75, 1])
    group(2, "outlet", [2, 0, 0], [2, 1, 1])
    gmsh.option.setNumber("Mesh.MeshSizeMax", 0.2)


def record(path: str) -> None:
    """Has Gmsh read its own file back, which keeps the file's order in version 4."""
    gmsh.model.add(path)
    gmsh.merge(path)
    tags, places, _ = gmsh.model.mesh.getNodes()
    position = {tag: i for i, tag in enumerate(tags)}
    rows = []
    for dim, entity in gmsh.model.getEntities():
        numbers = gmsh.model.getPhysicalGroupsForEntity(dim, entity)
        groups = ",".join(gmsh.model.getPhysicalName(dim, number) for number in numbers)
        for kind, _, nodes in zip(*gmsh.model.mesh.getElements(dim, entity), strict=True):
            name, _, _, count, _, _ = gmsh.model.mesh.getElementProperties(kind)
            name = next(k for k in KINDS if k[:4] == name[:4].lower())
            rows += [([position[n] for n in row], name, dim, groups) for row in nodes.reshape(-1, count)]
    nodes, kinds, dimensions, names = zip(*rows, strict=True)
    width = max(map(len, nodes))
    variables = dict(zip("xyz", places.reshape(-1, 3).T, strict=True))
    variables |= {"connectivity": [row + [np.nan] * (width - len(row)) for row in nodes]}
    expect(path, variables | {"kind": kinds, "dimension": dimensions, "group": names})
    gmsh.model.remove()


gmsh.initialize(readConfigFiles=False)
gmsh.option.setNumber("General.Terminal", 0)
gmsh.option.setNumber("Mesh.MeshSizeFromCurvature", 24)
for title, build, dim, recombine, order in [
    ("triangles", plate, 2, 0, 1),
    ("quadrangles", plate, 2, 1, 2),
    ("tetrahedra", block, 3, 0, 1),
    ("hexahedra", extruded, 3, 1, 1),
    ("prisms", extruded, 3, 0, 2),
]:
    gmsh.clear()
    build()
    gmsh.option.setNumber("Mesh.RecombineAll", recombine)
    gmsh.model.mesh.generate(dim)
    gmsh.model.mesh.setOrder(order)
    for version, binary in itertools.product([2.2, 4.1, 4.2], [0, 1]):
        gmsh.option.setNumber("Mesh.MshFileVersion", version)
        gmsh.option.setNumber("Mesh.Binary", binary)
        gmsh.option.setNumber("Mesh.SaveParametric", int(version > 4 and recombine))
        gmsh.write(f"{title}_{version}_{binary}.msh")
        if version > 4:
            record(f"{title}_{version}_{binary}.msh")
gmsh.finalize()
