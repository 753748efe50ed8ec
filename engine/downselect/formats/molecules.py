"""A molecule as a graph, through RDKit.

Node i is atom i of `Chem.MolFromSmiles(smiles)`, so hydrogens are counted and are not nodes.
"""

import functools
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from downselect.base.errors import InputError
from downselect.formats.extras import library
from downselect.graphs import layout
from downselect.graphs.columns import ABSENT

if TYPE_CHECKING:
    import networkx as nx

# Room for a protein of 500 residues. RDKit's time on rings grows much faster than the text does.
MAX_SMILES = 10_000
# RDKit's documentation puts this many steps of the Cahn-Ingold-Prelog rules at about a second.
_CIP_STEPS = 1_250_000


def molecule_graph(smiles: Any) -> "nx.Graph":
    """The graph of a SMILES string or of an RDKit molecule. A bad one raises `InputError`.

    Atoms have `label` (the element), `aromatic`, `charge` and `hydrogens`, and bonds have `label`
    (their type). `isotope` and `stereo` are there only where they apply. The graph has `smiles`:
    the text as it was given, or a molecule's canonical SMILES.

    >>> graph = molecule_graph("C[C@H](N)O")
    >>> [graph.nodes[1][name] for name in ("label", "hydrogens", "stereo")]
    ['C', 1, 'R']
    """
    import networkx as nx

    if not isinstance(smiles, str):
        smiles = _canonical(smiles)
    record = molecule_record("The molecule", "", smiles, {})
    graph = nx.Graph(**record.graph)
    graph.add_nodes_from(enumerate(record.nodes))
    graph.add_edges_from(zip(record.senders, record.receivers, record.edges, strict=True))
    return graph


def molecule_record(place: str, id: str, smiles: str, values: dict[str, Any]) -> layout.Record:
    """`molecule_graph` as a pool's record, with `values` as further attributes of the graph."""
    molecule = parse(smiles, place)
    # Fetching by index takes two thirds of the time of RDKit's own iterators.
    atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    nodes = list(map(_atom, atoms))
    edges = [{"label": _bond_name(bond.GetBondType())} for bond in bonds]
    if any(mark in smiles for mark in "@/\\|"):
        _mark_stereo(molecule, zip(atoms, nodes, strict=True), zip(bonds, edges, strict=True))
    senders = [bond.GetBeginAtomIdx() for bond in bonds]
    receivers = [bond.GetEndAtomIdx() for bond in bonds]
    names, keys, graph = range(len(atoms)), [ABSENT] * len(bonds), values | {"smiles": smiles}
    return layout.Record(
        place, id, False, False, names, nodes, senders, receivers, keys, edges, graph
    )


def parse(smiles: str, place: str = "The molecule") -> Any:
    """The RDKit molecule of a SMILES or CXSMILES string."""
    chem = library("rdkit.Chem")
    if len(smiles) > MAX_SMILES:
        raise InputError(f"{place}: the SMILES is past the limit of {MAX_SMILES:,} characters.")
    if not smiles.strip():
        raise InputError(f"{place}: the SMILES is blank.")
    settings = chem.SmilesParserParams()
    settings.parseName = False  # or else "CC O" would be ethane with the name O
    problems = []
    # RDKit would silently stop at a line break, or at a character outside ASCII.
    if smiles.isascii() and smiles.isprintable():
        with library("rdkit.rdBase").BlockLogs():
            if (molecule := chem.MolFromSmiles(smiles, settings)) is not None:
                return molecule
            settings.sanitize = settings.removeHs = False
            if (unchecked := chem.MolFromSmiles(smiles, settings)) is not None:
                problems = chem.DetectChemistryProblems(unchecked)
    why = problems[0].Message().strip() if problems else "it breaks the rules of SMILES"
    raise InputError(f"{place}: {smiles!r:.100} is not a molecule: {why}.")


def _canonical(molecule: Any) -> str:
    chem = library("rdkit.Chem")
    if not isinstance(molecule, chem.Mol):
        raise InputError(f"Expected a SMILES string or an RDKit molecule, not {molecule!r:.60}.")
    stereo_groups = chem.CXSmilesFields.CX_ENHANCEDSTEREO
    return chem.MolToCXSmiles(molecule, chem.SmilesWriteParams(), stereo_groups)


@functools.cache
def _bond_name(kind: Any) -> str:
    return kind.name.lower()


def _atom(atom: Any) -> dict[str, Any]:
    node = {
        "label": atom.GetSymbol(),
        "aromatic": int(atom.GetIsAromatic()),
        "charge": atom.GetFormalCharge(),
        "hydrogens": atom.GetTotalNumHs(),
    }
    if isotope := atom.GetIsotope():
        node["isotope"] = isotope
    return node


def _mark_stereo(molecule: Any, atoms: Any, bonds: Any) -> None:
    """Give `stereo` to the attributes in the (atom, attributes) and (bond, attributes) pairs.

    It is the Cahn-Ingold-Prelog label (R, S, r, s, E, Z), which does not depend on the order of
    the atoms as "@" does. Where those rules give none, as at a square planar metal, the
    molecule's canonical SMILES stands in. A centre in a CXSMILES stereo group is "R and" if the
    sample is a mixture, and "R or" if it is one unknown isomer.
    """
    marked = [pair for pair in atoms if pair[0].GetChiralTag()]
    marked += [pair for pair in bonds if pair[0].GetStereo()]
    if not marked:
        return
    with suppress(RuntimeError):  # too many steps, which leaves some centres without a label
        library("rdkit.Chem.rdCIPLabeler").AssignCIPLabels(
            molecule, maxRecursiveIterations=_CIP_STEPS
        )
    unlabelled = not all(item.HasProp("_CIPCode") for item, _ in marked)
    stand_in = _canonical(molecule) if unlabelled else ""
    groups = {
        atom.GetIdx(): {"STEREO_AND": " and", "STEREO_OR": " or"}.get(group.GetGroupType().name, "")
        for group in molecule.GetStereoGroups()
        for atom in group.GetAtoms()
    }
    for item, attributes in marked:
        label = item.GetProp("_CIPCode") if item.HasProp("_CIPCode") else stand_in
        is_atom = "hydrogens" in attributes
        attributes["stereo"] = label + groups.get(item.GetIdx(), "") if is_atom else label
