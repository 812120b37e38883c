"""Serializes a campaign as GeoJSON."""

import json

import pandas as pd

from midas_es.campaigns.routing import has_valid_coordinates


def serialize_visits_to_geojson(visits: pd.DataFrame) -> str:
    """Serialize `visits` as point features. A visit without valid coordinates has a null geometry."""
    coordinates = visits.reindex(columns=["longitude", "latitude"])
    rows = visits.drop(columns=coordinates.columns, errors="ignore")
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("datetime"), "str"))
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": position} if has_position else None,
            "properties": properties,
        }
        for position, has_position, properties in zip(
            coordinates.to_numpy().tolist(),
            has_valid_coordinates(coordinates),
            json.loads(rows.to_json(orient="records")),
            strict=True,
        )
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False) + "\n"
