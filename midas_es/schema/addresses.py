"""Recognizes the input columns that make up a supply's address, in English, Spanish and Portuguese."""

import re
from collections.abc import Iterable

from midas_es.common.messages import Message

# The column names of each address component, in display order.
_STEMS_BY_LABEL = {
    Message("address.street-type", "Street type"): "street_type|tipo_(de_)?(via|logradouro)",
    Message("address.address", "Address"): "address|direccion|domicilio|endereco|morada",
    Message("address.street", "Street"): "street(_name)?|calle|(nombre_(de_)?)?via|rua|logradouro",
    Message("address.number", "Number"): "((house|street)_)?(number|no)|numero|num|nro|portal|finca",
    Message("address.building", "Building"): "building|block|edificio|bloque|bloco|manzana|quadra",
    Message("address.lot", "Lot"): "lot|lote|parcela",
    Message("address.staircase", "Staircase"): "staircase|escalera|escada",
    Message("address.floor", "Floor"): "floor|piso|planta|andar",
    Message("address.door", "Door"): "door|flat|apartment|puerta|porta|apartamento|apto|depto|fracao",
    Message("address.details", "Directions"): "complemento|aclarador(_finca)?|pon?to_(de_)?referencia",
    Message("address.district", "District"): (
        "district|neighbou?rhood|distrito|barrio|colonia|urbanizacion|bairro|freguesia"
    ),
    Message("address.postcode", "Postcode"): "post(al)?_?code|zip(_?code)?|cod(igo)?_postal|cp|cep",
    Message("address.town", "Town"): (
        "town|city|municipality|municipio|localidad|poblacion|ciudad|comuna|cidade|localidade|concelho"
    ),
    Message("address.province", "Province"): "province|provincia|departamento|uf",
}
_STREET_LABEL_IDS, _NUMBER_LABEL_ID = ("address.address", "address.street"), "address.number"
# Only qualifiers of the supply match, so that a mailing or email address is never taken for it.
_PREFIX_PATTERN = "((full|supply|service|site|premises)_)?"
_SUFFIX_PATTERN = (
    r"(_(del?_|d[ao]_)?(suministro|servicio|ps|instalacion|instalacao|uc|complet[ao]))?(_?(line_?)?\d)?"
)
_PATTERNS_BY_LABEL = {
    label: re.compile(f"{_PREFIX_PATTERN}({stems}){_SUFFIX_PATTERN}")
    for label, stems in _STEMS_BY_LABEL.items()
}


def get_address_label(column_name: str) -> Message | None:
    """Return the label of the address component in `column_name`, or None if it holds none."""
    labels = (label for label, pattern in _PATTERNS_BY_LABEL.items() if pattern.fullmatch(column_name))
    return next(labels, None)


def select_address_columns(column_names: Iterable[str]) -> list[str]:
    """Return those of `column_names` that hold address components, from the street to the province."""
    labels_by_name = {name: label for name in sorted(column_names) if (label := get_address_label(name))}
    # Without a street, a column such as `no` is more likely a row number.
    has_street = any(label.id in _STREET_LABEL_IDS for label in labels_by_name.values())
    labels = [label for label in _STEMS_BY_LABEL if has_street or label.id != _NUMBER_LABEL_ID]
    return [name for label in labels for name in labels_by_name if labels_by_name[name] == label]
