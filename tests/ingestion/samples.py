"""A synthetic sample of each format profile, with the energy that it holds."""

import json

import pandas as pd

CUPS = "ES0000000000000001AA"
HOUR_ENDS = pd.date_range("2024-01-30 01:00", periods=48, freq="h")
QUARTER_ENDS = pd.date_range("2024-01-31 00:15", periods=96, freq="15min")
DAY_HOURS = [(day, hour) for day in (30, 31) for hour in range(1, 25)]


def join_rows(header, rows):
    return "".join(f"{line}\n" for line in [header, *rows] if line)


def list_headers(template, numbers, separator=","):
    return separator.join(template.format(number) for number in numbers)


# Profile name -> (file name, content, total kWh, last day).
PROFILE_SAMPLES = {
    "sips": (
        "consumos.csv",
        join_rows(
            "cups,fechaInicioMesConsumo,fechaFinMesConsumo,"
            f"{list_headers('consumoEnergiaActivaEnWhP{}', range(1, 4))},codigoTipoLectura",
            [
                f"{CUPS},2023-11-30,2023-12-31,10500,20000,30000,60",
                f"{CUPS},2023-12-31,2024-01-31,1000,2000,3000,40",
            ],
        ),
        66.5,
        "2024-01-31",
    ),
    "f5d": (
        "F5D_0001_0002_20240205.0",
        join_rows("", [f"{CUPS};{end:%Y/%m/%d %H:%M};0;1250;40;;;;;1;1;F1;" for end in HOUR_ENDS]),
        60,
        "2024-01-31",
    ),
    "p5d": (
        "P5D_0001_0002_20240205.0",
        join_rows("", [f"{CUPS};{end:%Y/%m/%d %H:%M};0;250;;" for end in HOUR_ENDS]),
        12,
        "2024-01-31",
    ),
    "cch-cons": (
        "curva.csv",
        join_rows(
            "CUPS;Fecha;Hora;AE_kWh;AS_KWh;AE_AUTOCONS_kWh;REAL/ESTIMADO",
            [f"{CUPS};{day}/01/2024;{hour};0,250;1,5;0,7;R" for day, hour in DAY_HOURS],
        ),
        12,
        "2024-01-31",
    ),
    "datadis": (
        "datadis.json",
        json.dumps(
            {
                "timeCurve": [
                    {
                        "cups": CUPS,
                        "date": f"2024/01/{day}",
                        "time": f"{hour:02}:00",
                        "consumptionKWh": 1.125,
                        "obtainMethod": "Real",
                        "surplusEnergyKWh": None,
                    }
                    for day, hour in [*DAY_HOURS, (31, 0)]
                ],
                "distributorError": [],
            }
        ),
        54,
        "2024-01-31",
    ),
    "i-de": (
        "ide.csv",
        join_rows(
            "CUPS;FECHA-HORA;INV / VER;PERIODO TARIFARIO;CONSUMO Wh;GENERACION Wh;",
            [
                f"{CUPS};{end:%Y/%m/%d %H:%M};0;{'Punta' if end.hour > 17 else 'Valle'};500;90;"
                for end in HOUR_ENDS
            ],
        ),
        24,
        "2024-01-31",
    ),
    "e-redes": (
        "consumos.csv",
        join_rows(
            "Dados Gerais\nCPE;PT0002000000000001AA\nIntervalo;15 min\n\nData;Hora;"
            "Consumo medido na IC, Ativa (kW);Estado;Consumo registado, Ativa (kW);Estado;"
            "Injeção registada, Ativa (kW);Estado",
            [f"{end:%Y/%m/%d;%H:%M};9,5;Estimado;2,5;Real;0,4;Estimado" for end in QUARTER_ENDS],
        ),
        60,
        "2024-01-31",
    ),
    "bdgd": (
        "UCAT_2023-12-31.csv",
        join_rows(
            "COD_ID,"
            + ",".join(list_headers(f"{name}_{{:02}}", range(1, 13)) for name in ("DEM_P", "ENE_P", "ENE_F")),
            [f"a1{',7.5' * 12}{',10.5' * 12}{',100' * 12}"],
        ),
        1326,
        "2023-12-31",
    ),
    "sgcc": ("data.csv", "CONS_NO,FLAG,2024/1/29,2024/1/30,2024/1/31\nA1,1,1.5,2,3\n", 6.5, "2024-01-31"),
    "steg": (
        "invoice.csv",
        "client_id,invoice_date,consommation_level_1,consommation_level_2,months_number,counter_type\n"
        "c1,2024-01-31,800,35,4,ELEC\nc1,2024-01-31,90,0,4,GAZ\n",
        835,
        "2024-01-31",
    ),
    "energizados": (
        "table.csv",
        "index,3_anterior,2_anterior,1_anterior,fecha_inspeccion,target\n51,10.5,20,30,2024-02-15,1\n",
        60.5,
        "2024-01-31",
    ),
}
