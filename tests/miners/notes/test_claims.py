"""The customer's word, and solar generation as the only reason for low use."""

import pytest

from midas_es.miners.notes.classifier import NoteClassifier
from tests.support.labeled_notes import load_shipped_lexicon

CLASSIFIERS = [
    NoteClassifier(load_shipped_lexicon()),
    NoteClassifier(load_shipped_lexicon("grammar", "spanish", "portuguese", "english")),
]
NOTES_BY_EXPECTED_FACTS = {
    "claimed_vacant": [
        "cliente dice que la vivienda está vacía",
        "cliente informa que a casa está vazia",
        "según el titular, la vivienda está deshabitada",
        "vivienda vacía según el titular",
        "Vivienda vacía (según cliente)",
        "casa vazia, segundo o proprietário",
        "de acordo com o cliente o imóvel está desocupado",
        "house is empty, owner says",
        "owner says the house is empty",
        "tenant told us nobody lives there",
        "vacant per owner",
        "owner says empty, not confirmed",
        "cliente dice que está vacía, no comprobado",
        "cliente avisa de que la casa está vacía",
        "cliente cuenta que no vive nadie",
        "supuestamente vacía",
        "casa vazia conforme informado pelo morador",
        "de acuerdo al cliente la casa está vacía",
        "CTE. MANIFIESTA VIV. DESHABITADA",
        "cte manif viv vacia",
        "s/cliente vivienda deshabitada",
        "refiere que no vive nadie",
        "la hija del titular nos comenta que no vive nadie",
        "cliente: casa vacía",
        "cliente confirma que la casa está vacía",
        "cliente dice que está vacía",
        "llama el titular y dice que el piso está vacío",
        "cliente dice que se fue a Madrid y la casa está vacía",
        "cliente dice que la casa está vacía, no se comprueba",
        "cliente dice que la casa está vacía, sin verificar",
        "cliente dice que la casa está vacía, pendiente de comprobar",
        "cliente dice que la casa está vacía, se comprueba el contador",
        "cliente dice que la casa está vacía, se verifica lectura",
        "owner says vacant, to be confirmed",
        "owner says vacant, not verified",
    ],
    "claimed_low_use": [
        "alega que es segunda residencia",
        "cust states holiday home",
        "morador diz que viaja muito",
        "cliente dice que tiene placas solares y que viaja mucho",
    ],
    "claimed_low_use solar_only": [
        "el cliente dice que tiene placas solares",
        "owner claims solar panels",
        "cliente alega microgeração",
    ],
    "vacant": [
        "cliente dice que la vivienda está vacía, se comprueba",
        "Cliente dice que la vivienda está vacía. Se comprueba en sitio",
        "cliente informa que a casa está vazia, confirmado no local",
        "owner says vacant, verified on site",
        "cliente dice que no vive nadie, se observa vivienda vacía",
        "vivienda vacía, cliente dice que pagará",
        "house empty, owner says he will pay",
        "Cliente dice que paga mucho. Local vacío",
        "vecino dice que la casa está vacía",
        "el portero informa que no vive nadie",
        "según vecino del titular no vive nadie",
        "cartel indica se vende",
        "casa vacía, se avisa a oficina",
        "premises empty - office told",
        "house empty, customer advised",
        "vivienda vacía, informado al cliente",
    ],
    "low_use": [
        "segunda residencia del cliente",
        "segunda residencia con placas solares",
        "grupo electrógeno",
    ],
    "low_use solar_only": [
        "placas solares en cubierta",
        "cliente dice que tiene placas solares, se comprueba",
        "placas solares en el tejado, cliente dice que viaja mucho",
    ],
    "maybe_low_use solar_only": ["posible autoconsumo"],
    "": ["sin placas solares", "todo correcto según el cliente", "cliente dice que no está vacía"],
}


@pytest.mark.parametrize(
    ("note", "expected"),
    [(note, facts) for facts, notes in NOTES_BY_EXPECTED_FACTS.items() for note in notes],
)
def test_classifier_separates_claims_from_observations_with_or_without_context_file(note, expected):
    for classifier in CLASSIFIERS:
        assert {name for name, column in classifier.classify_notes([note]).items() if column[0]} == {
            *expected.split()
        }


def test_custom_list_extends_default_context():
    classifier = NoteClassifier(load_shipped_lexicon("grammar", "spanish") | {"witness_word": ["sereno"]})
    columns = classifier.classify_notes(
        [f"{speaker} dice que no vive nadie" for speaker in ("sereno", "vecino", "yerno")]
    )
    assert columns["vacant"].tolist() == [True, True, False]
