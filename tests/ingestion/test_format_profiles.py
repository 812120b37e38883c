import pandas as pd
import pytest

import midas_es
from midas_es.common.errors import InputError, UsageError
from midas_es.common.messages import Message
from midas_es.ingestion.mapping.format_profiles import load_profiles
from midas_es.miners.symbols import build_symbol_table
from midas_es.pipeline.rule_loading import load_knowledge_base_from_paths
from tests.ingestion.samples import CUPS, PROFILE_SAMPLES
from tests.support.dataset_accessors import format_period_ends, get_customer_ids, get_kwh_values
from tests.support.dataset_reader import read_dataset


@pytest.mark.parametrize("name", PROFILE_SAMPLES)
def test_profile_is_detected_named_and_applied(write_file, name):
    file_name, content, kwh, last_day = PROFILE_SAMPLES[name]
    dataset = read_dataset(write_file(content, file_name))
    assert (sum(get_kwh_values(dataset)), format_period_ends(dataset)[-1]) == (kwh, last_day)
    note = dataset.import_report.source_counts[0].format_notes[0]
    assert note == Message("format.profile", "", title=load_profiles()[name].title)


def test_every_profile_has_sample():
    assert load_profiles().keys() == {*PROFILE_SAMPLES, "sips-gas"}


def test_sips_codes_give_estimates_and_solar(read_texts):
    dataset = read_texts(PROFILE_SAMPLES["sips"][1], f"cups,codigoAutoconsumo\n{CUPS},41\nX,00\nY,\n")
    assert (dataset.bills.estimated.tolist(), dataset.customers.solar.tolist()) == (
        [False, True],
        [True, False, False],
    )


def test_sips_gas_is_not_electricity(read_texts):
    dataset = read_texts("cups,fechaFinMesConsumo,codigoTarifaPeaje,consumoEnWhP1\nG,2024-01-31,31,5000\n")
    assert (get_kwh_values(dataset), dataset.other_bills["gas"].kwh.tolist()) == ([], [5])


def test_e_redes_takes_id_from_title_and_state_from_own_channel(read_texts):
    dataset = read_texts(PROFILE_SAMPLES["e-redes"][1])
    assert get_customer_ids(dataset) == ["PT0002000000000001AA"]
    assert dataset.bills[["estimated", "kwh_export", "days"]].to_numpy().tolist() == [[False, 9.6, 1]]


def test_f5d_later_version_replaces_earlier(write_file):
    name, content, *_ = PROFILE_SAMPLES["f5d"]
    paths = [write_file(content, name), write_file(content.replace(";1250;", ";500;"), name[:-1] + "1")]
    assert get_kwh_values(read_dataset(paths)) == get_kwh_values(read_dataset(paths[::-1])) == [24]


def test_column_map_overrides_profile(read_texts):
    column_map = '[bills]\nkwh = "consommation_level_1"'
    assert get_kwh_values(read_texts(PROFILE_SAMPLES["steg"][1], column_map=column_map)) == [800]


def test_format_option_forces_profile(write_file):
    path = write_file(PROFILE_SAMPLES["p5d"][1].replace(CUPS, "X1"))
    assert midas_es.facts(path, ["kwh_total"], format="P5D").to_numpy().tolist() == [["X1", 12]]
    with pytest.raises(UsageError) as error_info:
        midas_es.facts(path, format="p6d")
    assert error_info.value.message.id == "options.unknown-format"


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("100,NEM12,202401010000,A,B\n900\n", "NEM12"),
        ("100,NEM13,202401010000,A,B\n900\n", "NEM13"),
        ('<feed><ReadingType xmlns="http://naesb.org/espi"/></feed>', "Green Button"),
    ],
)
def test_unsupported_format_is_refused_by_name(capture_input_error, content, name):
    assert capture_input_error(content).parameters["format"] == name


def test_symbol_table_resolves_headers_to_standard_names(read_texts):
    dataset = read_texts("id,date,kwh,Pot X\nA,2024-01-31,1,5\n", column_map='contracted_kw = "Pot X"')
    symbols = build_symbol_table(
        load_knowledge_base_from_paths()[0], None, dataset.import_report.column_aliases
    )
    assert list(map(symbols.resolve_alias, ["pot_x", "consumo", "other"])) == ["contracted_kw", "kwh", None]


def test_rule_with_header_name_gets_standard_name_suggested():
    bills = pd.DataFrame({"id": ["A"], "date": "2024-01-31", "kwh": 1, "Potencia contratada": 5})
    with pytest.raises(InputError, match="`contracted_kw`"):
        midas_es.analyze(bills, where="potencia_contratada > 1")


def test_profile_without_header_tolerates_title_and_damaged_first_row(read_texts):
    dataset = read_texts("sep=;\n" + PROFILE_SAMPLES["p5d"][1].replace(";250;", ";#REF!;", 1))
    assert (get_customer_ids(dataset), get_kwh_values(dataset)) == ([CUPS], [11.75])


def test_bills_without_header_are_not_taken_for_curve(capture_input_error):
    assert capture_input_error(f"{CUPS};2024-01-31;0;250\n{CUPS};2024-02-29;0;260\n").id == "import.no-header"
